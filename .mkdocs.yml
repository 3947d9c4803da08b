site_name: glmfit
docs_dir: docs
site_dir: site
theme: readthedocs
exclude_docs: "*.py"
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            inherited_members: true
            filters: ["!^_"]
nav:
  - index.md
  - fitting.md
  - data.md
  - separation.md
  - families.md
  - tables.md
  - checks.md
  - plots.md
  - models.md
  - penalised.md
  - solvers.md
  - large-data.md
  - saving.md
  - scikit-learn.md
  - switching.md
  - api.md
  - performance.md
  - validation.md
  - architecture.md
  - contributing.md
  - changelog.md
