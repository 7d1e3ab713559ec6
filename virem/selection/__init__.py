"""Event selection and claim matching, as pure functions of events and review state."""
