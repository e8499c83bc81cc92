//! A ComfyUI node pack alive: environment, server, browser and levels.

pub mod results;
