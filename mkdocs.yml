site_name: lanes
site_description: A lab for networks that mix activation functions
use_directory_urls: false
exclude_docs: "*.py"

theme:
  name: material
  font: false  # the site fetches nothing from outside
  palette: {primary: blue grey, accent: orange}
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/settings_reference.py]
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_", "!extra_repr"]
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_signature_annotations: true
            show_bases: false
            show_source: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - installing.md
  - tutorial.md
  - How to: [howto-activation.md, howto-table.md, howto-teach.md]
  - The explorer: [explorer.md, hosting.md]
  - Building and training: [models.md, activations.md, data.md, own-data.md, tables.md, pictures.md, training.md, gpu.md]
  - Finding out: [assessment.md, analysis.md, search.md, elimination.md, discovery.md, discovery-methods.md, sweeps.md, theory.md]
  - Evidence: [reproduction.md, performance.md]
  - Interfaces: [api.md, cli.md, scikit-learn.md]
  - Inside: [engines.md, contributing.md]
