"""What the arm meets: obstacles and the ball."""
