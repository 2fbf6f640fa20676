"""Pure functions of counts: interest measures, their bounds, and significance."""
