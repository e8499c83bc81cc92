//! Template cases, snapshots, coverage and exploration.
