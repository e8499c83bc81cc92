//! A ComfyUI node pack alive: environment, server, browser, levels and report.
