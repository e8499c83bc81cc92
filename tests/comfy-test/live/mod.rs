//! The commands that need a ComfyUI.
