//! The test harness that both commands share.
