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
      - {text: Benchmarks, href: 66_benchmarks.ipynb}
      - {text: Reference, href: reference/01_python.ipynb}
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - {text: Overview, href: index.ipynb}
      - {section: Tutorials, contents: "tutorials/*.ipynb"}
      - {section: "Course 1: tables and distances", contents: "/0*.ipynb"}
      - {section: "Course 2: neighbours and views", contents: "/1*.ipynb"}
      - {section: "Course 3: from views to predictions", contents: "/2*.ipynb"}
      - {section: "Course 4: estimators", contents: "/3*.ipynb"}
      - {section: "Course 5: pre-training", contents: "/4*.ipynb"}
      - {section: "Course 6: files and clusters", contents: "/5*.ipynb"}
      - {section: "Course 7: benchmarks and commands", contents: "/6*.ipynb"}
      - {section: Reference, contents: "reference/*.ipynb"}

metadata-files: [nbdev.yml]
