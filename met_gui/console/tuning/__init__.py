"""The tuning bench. The analysis is slow to import, so only its workers import it."""
