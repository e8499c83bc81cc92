//! `test` and `explore`.
