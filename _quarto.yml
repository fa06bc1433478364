# Paths are relative to nbs/, which links to this file.
project:
  type: website

format:
  html:
    theme: default
    css: styles.css
    toc: true
    toc-location: right-body  # styles.css shows the one in the body only on a phone
    grid: {body-width: 1000px, margin-width: 200px}
    html-math-method: mathml

filters: [readme_links.lua]

website:
  page-navigation: true
  # There is no navbar, since on a phone it would be a second menu beside the sidebar's.
  sidebar:
    style: floating
    search: true
    collapse-level: 2
    contents:
      - {text: Overview, href: index.ipynb}
      - {section: Tutorials, contents: "tutorials/*.ipynb"}
      - {section: The method, contents: [how_it_works.ipynb, {auto: "/0*.ipynb"}]}
      - {section: Reference, contents: "reference/*.ipynb"}
      - section: Deeper lessons
        contents:
          - {section: Tables, contents: "tables/*.ipynb"}
          - {section: Neighbours, contents: "neighbors/*.ipynb"}
          - {section: Levels and words, contents: "effects/*.ipynb"}
          - {section: "Copies, groups and time", contents: "novelty/*.ipynb"}
          - {section: Views, contents: "views/*.ipynb"}
          - {section: Estimators, contents: "estimators/*.ipynb"}
          - {section: Training, contents: "training/*.ipynb"}
          - {section: Commands, contents: "commands/*.ipynb"}
          - {section: Benchmark tools, contents: "bench/*.ipynb"}
          - {section: Computing, contents: "compute/*.ipynb"}

metadata-files: [nbdev.yml]
