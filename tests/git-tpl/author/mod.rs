//! `render`, `lint`, `questions` and `context`.
