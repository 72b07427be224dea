# `make manual` builds this into build/manual. A broken link, or a page that `nav` lacks, fails the build.
site_name: Heddle
site_dir: build/manual
use_directory_urls: false
strict: true
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}

theme: {name: readthedocs, highlightjs: false}
hooks: [tools/manual_flags.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options: {show_source: false, show_root_toc_entry: false, heading_level: 3, docstring_style: null}
markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - pymdownx.snippets: {check_paths: true}

nav:
  - index.md
  - Tutorials:
      - tutorials/speed-up-a-model.md
      - tutorials/config-to-library.md
  - How to:
      - how-to/install.md
      - how-to/serve-a-model.md
      - how-to/tune-your-sizes.md
      - how-to/call-from-c.md
      - how-to/replace-tensilelite.md
      - how-to/improve-a-library.md
      - how-to/debug-a-kernel.md
      - how-to/reorder-a-main-loop.md
      - how-to/check-any-kernel.md
      - how-to/test-a-card.md
  - Reference:
      - reference/glossary.md
      - reference/performance.md
      - reference/packages.md
      - Python and C:
          - reference/python.md
          - reference/quantised.md
          - reference/experts.md
          - reference/python-signatures.md
          - reference/c-api.md
          - reference/c-header.md
      - Commands:
          - reference/commands.md
          - reference/flags.md
          - reference/tuning.md
          - reference/library.md
          - reference/logic-files.md
          - reference/swap.md
          - reference/rocm-releases.md
          - reference/explain.md
          - reference/emulator.md
          - reference/debugger.md
          - reference/lint.md
          - reference/selftest.md
      - Files:
          - reference/configs.md
          - reference/compatibility.md
          - reference/epilogues.md
          - reference/size-lists.md
          - reference/custom-schedules.md
          - reference/limits.md
  - Internals:
      - internals/architecture.md
      - internals/one-kernel.md
      - internals/evidence.md
      - internals/lint-evidence.md
      - internals/field-faults.md
      - AMD:
          - internals/amd-kernels.md
          - internals/amd-hardware.md
          - internals/work-split.md
          - internals/scheduling.md
          - internals/schedule-search.md
          - internals/amd-selection.md
          - internals/emulator-code.md
          - internals/cycle-model.md
      - Hopper:
          - internals/hopper.md
          - internals/hopper-formats.md
          - internals/hopper-groups.md
          - internals/hopper-experts.md
          - internals/hopper-selection.md
