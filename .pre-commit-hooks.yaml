# pre-commit builds the wheel, which unlike `language: rust` keeps to Cargo.lock. Each hook reads
# the whole folder, so it takes no file names, and runs even for a commit that only deletes files.
- id: git-tpl-test
  name: git tpl test
  description: Run a template's test cases
  entry: git-tpl test
  language: python
  pass_filenames: false
  always_run: true

- id: git-tpl-lint
  name: git tpl lint
  description: Find faults in a template without rendering it
  entry: git-tpl lint --dirty
  language: python
  pass_filenames: false
  always_run: true

- id: comfy-test-lint
  name: comfy-test lint
  description: Check a ComfyUI node pack's source
  entry: comfy-test lint
  language: python
  pass_filenames: false
  always_run: true
