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
      - {text: Benchmarks, href: 50_benchmarks.ipynb}
      - {text: Reference, href: reference/01_python.ipynb}
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - {text: Overview, href: index.ipynb}
      - {section: Tutorials, contents: "tutorials/*.ipynb"}
      - {section: "Course 1: tables and distances", contents: "/0*.ipynb"}
      - {section: "Course 2: neighbours and views", contents: "/1*.ipynb"}
      - {section: "Course 3: from views to estimators", contents: "/2*.ipynb"}
      - {section: "Course 4: pipelines, pre-training and files", contents: "/3*.ipynb"}
      - {section: "Course 5: commands and benchmarks", contents: [{auto: "/4*.ipynb"}, 50_benchmarks.ipynb]}
      - {section: Reference, contents: "reference/*.ipynb"}

metadata-files: [nbdev.yml]
