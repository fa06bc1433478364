-- The README is rendered from nbs/index.ipynb but sits one folder up, so its links need a prefix.
function Link(link)
  if quarto.doc.is_format("gfm") and link.target:match("^[%w_/]+%.ipynb") then
    link.target = "nbs/" .. link.target
  end
  return link
end
