//! Every rule: its name, its check, and its usual remedy.

use crate::Level;

/// A group of rules. Each is a level, but for `accel`, which runs with `syntax`, and `internals`,
/// which runs with `install`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    Syntax,
    Accel,
    Coverage,
    Warnings,
    Hazards,
    Internals,
    Javascript,
}

impl Check {
    /// What `lint` runs by default.
    pub const LINT: [Self; 5] = [
        Self::Syntax,
        Self::Javascript,
        Self::Accel,
        Self::Warnings,
        Self::Hazards,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Syntax => "syntax",
            Self::Accel => "accel",
            Self::Coverage => "coverage",
            Self::Warnings => "warnings",
            Self::Hazards => "hazards",
            Self::Internals => "install",
            Self::Javascript => "javascript",
        }
    }

    pub(crate) fn of(level: Level) -> &'static [Self] {
        match level {
            Level::Syntax => &[Self::Syntax, Self::Accel],
            Level::Coverage => &[Self::Coverage],
            Level::Warnings => &[Self::Warnings],
            Level::Hazards => &[Self::Hazards],
            Level::Javascript => &[Self::Javascript],
            _ => &[],
        }
    }
}

macro_rules! rules {
    ($($check:ident { $($rule:ident $name:literal $remedy:literal)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule { $($($rule,)*)* }

        impl Rule {
            pub const ALL: &[Self] = &[$($(Self::$rule,)*)*];

            pub fn name(self) -> &'static str {
                match self { $($(Self::$rule => $name,)*)* }
            }

            pub fn check(self) -> Check {
                match self { $($(Self::$rule)|* => Check::$check,)* }
            }

            pub fn remedy(self) -> &'static str {
                match self { $($(Self::$rule => $remedy,)*)* }
            }
        }
    };
}

impl Rule {
    pub fn find(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name)
    }
}

rules! {
    Syntax {
        PythonSyntax "python-syntax" "correct the syntax: Python cannot import this file"
        PythonVersion "python-version" "use syntax that the older Python has, or raise `requires-python` in `pyproject.toml`"
        SourceEncoding "source-encoding" "save the file as UTF-8"
        UnreadableFile "unreadable-file" "make the file readable and smaller than the limit, or it stays unchecked"
        MissingModule "missing-module" "correct the import, or add the file to the pack"
        MissingName "missing-name" "correct the import, or define the name in that module"
        UndefinedName "undefined-name" "import or define it"
        UndeclaredImport "undeclared-import" "add its package to `requirements.txt`, or guard the import with `try`"
        GlobalModuleName "global-module-name" "use a relative import, such as `from .module import name`"
        OpenEncoding "open-encoding" "pass `encoding=\"utf-8\"`"
        ConsoleEncoding "console-encoding" "print ASCII only"
        HardcodedCuda "hardcoded-cuda" "use `comfy.model_management.get_torch_device()`"
        Autocast "autocast" "let ComfyUI choose the precision, through `comfy.model_management` and `comfy.ops`"
        RawLayer "raw-layer" "use the layers of `comfy.ops`, which ComfyUI can cast and offload"
        TorchLoad "torch-load" "use `comfy.utils.load_torch_file`, or pass `weights_only=True`"
        EmptyCache "empty-cache" "use `comfy.model_management.soft_empty_cache()`"
        NoNodes "no-nodes" "import or define `NODE_CLASS_MAPPINGS` or `comfy_entrypoint` in `__init__.py`, with the pack's nodes"
        DuplicateNodeId "duplicate-node-id" "give each node an id of its own"
        CoreNodeId "core-node-id" "give the node an id with the pack's name in it"
        UnregisteredNode "unregistered-node" "add the class to the pack's table or list of nodes, or remove it"
        NodeAttribute "node-attribute" "define it in the class"
        NodeFunction "node-function" "define the method, or correct its name"
        NodeParameters "node-parameters" "make the method's parameters and the node's inputs agree"
        NodeOutputs "node-outputs" "declare, name and return the same number of outputs"
        ProjectFile "project-file" "correct the file"
        RequirementSyntax "requirement-syntax" "write it as pip expects, such as `name>=1.2`"
        CorePin "core-pin" "give a lower bound at most, or leave the package to ComfyUI"
        RegistryMetadata "registry-metadata" "add it to `pyproject.toml`: the Comfy Registry needs it"
    }
    Accel {
        AccelImport "accel-import" "import it inside the function that needs it, so that the pack loads without a GPU"
        AccelUndeclared "accel-undeclared" "set `ACCELERATOR = \"cuda\"` on the nodes that need it"
        AccelGuessedName "accel-guessed-name" "if the package's module has another name, check its imports yourself"
    }
    Coverage {
        UntestedNode "untested-node" "add a workflow that uses it, neither muted nor bypassed"
        UntestedInput "untested-input" "add a workflow that sets the input to this value"
        UnknownNodes "unknown-nodes" "register nodes with constant ids, in code that needs nothing from outside the pack"
        UnreadableWorkflow "unreadable-workflow" "export it from ComfyUI again, or move it out of the workflow folder"
    }
    Warnings {
        Layout "layout" "move the code into a package such as `nodes/`"
        Weights "weights" "download weights into ComfyUI's models folder instead"
        AbsPaths "abs-paths" "build the path from `folder_paths` or `__file__`"
        SysPath "sys-path" "use relative imports: `sys.path` is shared with every other pack"
        Duplicates "duplicates" "keep one copy and import it"
    }
    Hazards {
        CpuIntoCuda "cpu-into-cuda" "call `torch.cuda` only when the device is a CUDA device"
        CudaAtImport "cuda-at-import" "move the call into a function, behind `torch.cuda.is_available()`"
        InputMutation "input-mutation" "clone or copy the input first: ComfyUI caches it and gives it to other nodes"
        DistConflict "dist-conflict" "declare only one of them: they overwrite each other's files"
        Cv2Contrib "cv2-contrib" "declare an OpenCV package that has it, such as `opencv-contrib-python-headless`"
        BarePip "bare-pip" "run `[sys.executable, \"-m\", \"pip\", ...]`, which is ComfyUI's own Python"
        CudaLiteral "cuda-literal" "use `comfy.model_management.get_torch_device()`"
        ImportNetwork "import-network" "install through `requirements.txt`, and download when a node first needs the file"
        UnrestoredPatch "unrestored-patch" "keep the original and put it back, or patch a clone of the model"
        SwallowedRegistration "swallowed-registration" "log the exception with its traceback, or catch only what you expect"
        UncancellableLoop "uncancellable-loop" "report progress with `comfy.utils.ProgressBar`, which also lets the user cancel"
        HardcodedPrecision "hardcoded-precision" "ask `comfy.model_management` for the dtype: not every device has this one"
        CacheClearInLoop "cache-clear-in-loop" "clear the cache once, after the loop"
        ImportGlobalMutation "import-global-mutation" "leave process-wide settings alone, or change them only while a node runs"
        UnmanagedModel "unmanaged-model" "load it through `comfy.model_management`, so that ComfyUI can free the memory"
    }
    Internals {
        ComfyMissingName "comfy-missing-name" "use a name that this ComfyUI has, guard the use, or set `requires-comfyui` and test a version that has it"
        ComfyPatchSignature "comfy-patch-signature" "take the original's parameters, or add `*args, **kwargs` and pass them on"
    }
    Javascript {
        JavascriptSyntax "javascript-syntax" "correct the syntax: the browser cannot load this file"
        JavascriptLimit "javascript-limit" "split or simplify the file, or it stays unchecked"
        MissingImport "missing-import" "correct the path: the browser loads none of this file without it"
        MissingExport "missing-export" "export the name, or correct the import: the browser loads none of this file without it"
        DuplicateExtension "duplicate-extension" "give each extension a name of its own"
        WebFolder "web-folder" "set `WEB_DIRECTORY` in `__init__.py` to a folder of the pack"
        ForeignNodeHook "foreign-node-hook" "correct the id, or remove the hook"
        UnscopedNodeHook "unscoped-node-hook" "limit the hook to the pack's own ids, by `node.comfyClass` or `nodeData.name`"
        GlobalWrite "global-write" "keep the value in a module, and import it where it is needed"
        SharedDocumentWrite "shared-document-write" "keep state and styles in the pack's own elements"
        DocumentLevelListener "document-level-listener" "listen on the pack's own element"
        SharedDomInjection "shared-dom-injection" "add the element to the pack's own widget"
        SharedObjectMonkeypatch "shared-object-monkeypatch" "use an extension hook, or change only the pack's own node types"
        UnguardedMessageListener "unguarded-message-listener" "check `event.source` or `event.origin` first"
        UnnamespacedExtension "unnamespaced-extension" "start the name with the pack's"
        UnnamespacedCustomElement "unnamespaced-custom-element" "start the name with the pack's"
        UnprefixedMessageType "unprefixed-message-type" "start the type with the pack's name"
        UnprefixedStorageKey "unprefixed-storage-key" "start the key with the pack's name"
        UnprefixedBroadcastChannel "unprefixed-broadcast-channel" "start the name with the pack's"
        GlobalCss "global-css" "put a class that starts with the pack's name in the selector"
        UnresolvableBareImport "unresolvable-bare-import" "ship the module in the web folder and import it by path"
        UnscopedCssInjection "unscoped-css-injection" "make sure that every selector names a class of the pack"
    }
}
