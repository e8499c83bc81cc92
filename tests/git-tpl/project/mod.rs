//! The commands that work in a project.
