# Paths are relative to nbs/, which links to this file.
project:
  type: website

format:
  html:
    theme: default
    css: styles.css
    toc: true
    grid: {body-width: 1000px, margin-width: 200px}
    html-math-method: mathml

filters: [readme_links.lua]

website:
  page-navigation: true
  navbar:
    search: true
    left:
      - {text: Benchmarks, href: 06_benchmarks.ipynb}
      - {text: Reference, href: reference/01_python.ipynb}
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - {text: Overview, href: index.ipynb}
      - {section: Tutorials, contents: "tutorials/*.ipynb"}
      - {section: The method, contents: "/0*.ipynb"}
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
      - {section: Reference, contents: "reference/*.ipynb"}

metadata-files: [nbdev.yml]
