//! The subcommands that read a pack and run nothing.

mod lint;
mod plan;

use crate::support::Sandbox;

const ENTRY: &str = "
class Blur:
    RETURN_TYPES = ('INT',)
    FUNCTION = 'run'
    @classmethod
    def INPUT_TYPES(cls): return {}
    def run(self): return (1,)
NODE_CLASS_MAPPINGS = {'DemoBlur': Blur}
";

/// A clean pack in `pack/`, with the workflows `blur` and `sharpen`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let workflow = r#"{"1": {"class_type": "DemoBlur", "inputs": {}}}"#;
    sandbox
        .write("pack/__init__.py", ENTRY)
        .write(
            "pack/pyproject.toml",
            "[project]\nname = 'demo'\nversion = '1.0.0'\n[tool.comfy]\nPublisherId = 'ada'\n",
        )
        .write("pack/workflows/blur.json", workflow)
        .write("pack/workflows/sharpen.json", workflow);
    sandbox
}
