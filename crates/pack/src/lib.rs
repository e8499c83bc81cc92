//! A ComfyUI node pack at rest: config, plan, sources, workflows and rules.
