"""The desktop console. The only package that imports Qt or GL."""
