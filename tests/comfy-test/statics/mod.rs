//! The commands that execute nothing.
