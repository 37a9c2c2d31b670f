"""What every model must satisfy, and what is doubtful in one."""
