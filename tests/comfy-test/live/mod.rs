//! The commands that need a ComfyUI. `offline` never starts one; the other modules are the live tier.

mod faults;
mod offline;
mod rig;
mod whole;
