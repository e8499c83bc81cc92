//! The only code that spawns Git.
