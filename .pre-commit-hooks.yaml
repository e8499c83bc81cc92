# pre-commit builds Jigworks from this repository, once for all three hooks. Each hook reads the
# whole folder, so it takes no file names, and runs even for a commit that only deletes files.
- id: git-tpl-test
  name: git tpl test
  description: Run a template's test cases
  entry: git-tpl test
  language: rust
  pass_filenames: false
  always_run: true

- id: git-tpl-lint
  name: git tpl lint
  description: Find faults in a template without rendering it
  entry: git-tpl lint --dirty
  language: rust
  pass_filenames: false
  always_run: true

- id: comfy-test-lint
  name: comfy-test lint
  description: Check a ComfyUI node pack's source
  entry: comfy-test lint
  language: rust
  pass_filenames: false
  always_run: true
