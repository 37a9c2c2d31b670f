"""The largest models and values that MET takes. Each is far above real use."""

MOST_LINKS = 5_000
DEEPEST_MIMIC_CHAIN = 16
MOST_CONSTRAINTS = 32
MOST_SPRINGS = 64
MOST_TORQUES = 64
MOST_PAYLOADS = 64  # that a model offers
MOST_OBSTACLES = 256
MOST_BEAM_ELEMENTS = 256  # in all
MOST_RAIL_POINTS = 256

# Products of a few such values must stay finite in the dynamics.
LARGEST_VALUE = 1e12
SMALLEST_VALUE = 1e-12  # of a value that is divided by
LARGEST_LENGTH = 1e6  # [m]
STRONGEST_GRAVITY = 1e6  # [m/s²]

GEAR_RATIOS = (1e-6, 1e6)  # in magnitude
SAMPLE_RATES = (1.0, 100_000.0)  # [Hz]
LONGEST_DELAY = 1.0  # [s]
LONGEST_CURRENT_LAG = 10.0  # [s]
LARGEST_FEEDFORWARD = 10.0
DEEPEST_NOTCH = 120.0  # [dB]
LARGEST_BEAM_DAMPING = 10.0
LARGEST_FRICTION = 10.0  # a surface's coefficient
NOTCH_WIDTHS = (1e-3, 10.0)
