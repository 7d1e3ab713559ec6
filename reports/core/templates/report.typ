// The content arrives as JSON, so no text in it is ever read as markup.
#let doc = json(bytes(sys.inputs.document))
#let style = json(bytes(sys.inputs.style))
#let (ink, muted, rule, wash, accent) = (
  style.ink, style.muted, style.rule, style.wash, style.accent,
).map(rgb)

#let max-figure-height = 580pt
#let sans-fonts = style.sans + style.fallback
#let sans(size, body, ..more) = text(font: sans-fonts, size: size, ..more, body)
#let stamp = if doc.stamp != "" {
  box(fill: rgb("#fdeec9"), inset: (x: 5pt, y: 3pt), radius: 2pt,
    sans(7.5pt, weight: "bold", fill: rgb("#6b4300"), doc.stamp))
}

#set document(title: doc.title, date: none)
#set page(
  paper: "a4",
  margin: (x: 20mm, top: 21mm, bottom: 20mm),
  header: align(right, stamp),
  footer: context sans(7.5pt, fill: muted)[#doc.title #h(1fr) #counter(page).display("1 of 1", both: true)],
)
#set text(font: ("Libertinus Serif", ..style.fallback), size: 10.5pt, fill: ink, lang: "en", hyphenate: false)
#set par(leading: 0.58em, spacing: 0.9em)
#show heading.where(level: 1): it => block(
  width: 100%, above: 20pt, below: 9pt, stroke: (top: 1.2pt + ink), inset: (top: 8pt), sticky: true,
  sans(13pt, it.body),
)
#show heading.where(level: 2): it => block(above: 14pt, below: 7pt, sticky: true, sans(10pt, it.body))
#show link: set text(fill: accent)
// A long name or hash may break anywhere, and gains no hyphen by it. Right-to-left words stay whole.
#show regex("[^\s\p{Arabic}\p{Hebrew}]{25,}"): it => it.text.clusters().map(box).join()

#let render-paragraph(p) = if p.lead == "" { p.text } else [#strong(p.lead) #p.text]
#let small(note) = text(size: 0.85em, fill: muted, note)
#let caption(b) = sans(8pt, fill: muted)[#text(fill: ink, strong(b.label)) #b.caption #if b.name != "" { box[\[#b.name\]] }]
#let picture(p) = image(bytes(p.svg), format: "svg", alt: p.alt, width: 100%)

#let cell(c) = {
  let body = if c.strong { strong(c.text) } else { c.text }
  if c.link == "" { body } else { link(label("card-" + c.link), body) }
  if c.note != "" { linebreak(); small(c.note) }
}

#let blocks = (
  Heading: b => heading(level: 2, b.text),

  Paragraph: b => par(render-paragraph(b)),

  Notice: b => block(width: 100%, fill: rgb("#fffaee"), stroke: (left: 2.5pt + rgb("#e69f00")), inset: 9pt, {
    block(sticky: true, below: 7pt, sans(10pt, strong(b.title)))
    text(size: 9.5pt, list(spacing: 0.75em, ..b.points.map(render-paragraph)))
  }),

  Facts: b => block(breakable: b.items.len() > 14, sans(8pt, table(
    columns: (1fr, 2.2fr), stroke: (_, _) => (bottom: 0.4pt + rule), inset: (left: 0pt, y: 3.5pt),
    ..b.items.map(f => (text(fill: muted, f.label), [#f.value #small(f.note)])).flatten(),
  ))),

  Highlights: b => block(above: 11pt, below: 11pt, grid(
    columns: (1fr,) * b.items.len(), column-gutter: 6pt, fill: wash, inset: 8pt,
    ..b.items.map(f => stack(
      spacing: 6pt,
      sans(17pt, weight: "bold", fill: accent, f.value),
      sans(8pt, f.label),
      sans(7pt, fill: muted, f.note),
    )),
  )),

  Table: b => block(above: 13pt, below: 13pt, breakable: b.rows.len() > 14, {
    if b.caption != "" { block(sticky: true, below: 6pt, caption(b)) }
    set par(leading: 0.45em)
    set table.cell(breakable: false)
    set text(font: sans-fonts, size: if b.columns.len() > 7 { 7pt } else { 8pt })
    // Columns take the width that they need. What is left goes before numbers and after words.
    let before = b.columns.enumerate().map(((x, column)) => int(column.numeric and x > 0))
    let line(stroke) = table.hline(stroke: stroke)
    table(
      columns: (auto,) * b.columns.len() + ((1 - before.last()) * 1fr,),
      column-gutter: before.zip(before.slice(1)).map(((this, next)) => (1 - this + next) * 1fr) + (0pt,),
      inset: (x, _) => (x: if x < b.columns.len() { 3pt } else { 0pt }, y: 3.5pt),
      align: (x, y) => (
        (if x < b.columns.len() and b.columns.at(x).numeric { right } else { left }) + (if y == 0 { bottom } else { top })
      ),
      stroke: none,
      table.header(line(0.9pt + ink), ..b.columns.map(column => strong(column.title)), [], line(0.5pt + ink)),
      ..b.rows.map(row => (..row.map(cell), [])).intersperse(line(0.4pt + rule)).flatten(),
      line(0.9pt + ink),
    )
  }),

  // A figure is never split: one that is taller than a page is scaled down.
  Figure: b => block(above: 13pt, below: 13pt, width: 100%, breakable: false, layout(size => {
    let rows = b.pictures.chunks(b.columns)
    let get-width(p) = if b.columns == 1 { p.width * 1pt } else { (size.width + 8pt) / b.columns - 8pt }
    let height = rows.map(row => calc.max(..row.map(p => get-width(p) * p.height / p.width))).sum(default: 1pt)
    let zoom = calc.min(1, max-figure-height / height)
    for row in rows {
      block(width: 100%, spacing: 6pt, align(center, grid(
        columns: row.map(p => zoom * get-width(p)), gutter: 8pt, ..row.map(picture),
      )))
    }
    if b.caption != "" { block(above: 6pt, caption(b)) }
  })),

  Card: b => {
    let card = block(width: 100%, stroke: 0.5pt + rule, radius: 3pt, inset: 8pt, spacing: 7pt, breakable: false, {
      set text(font: sans-fonts, size: 8.5pt)
      set block(spacing: 6pt)
      set par(spacing: 6pt)
      let colour = rgb(style.level_colours.at(b.badge, default: style.normal))
      grid(
        columns: (1fr, auto), gutter: 10pt, align: horizon,
        text(size: 9.5pt, strong(b.title)),
        if b.badge != "" { box(fill: wash, stroke: (left: 5pt + colour), inset: (left: 7pt, rest: 3pt), strong(b.badge)) },
      )
      if b.text != "" { par(b.text) }
      if b.pictures != () {
        block(width: calc.min(b.pictures.map(p => p.width).sum() / 400, 1) * 100%, grid(
          columns: b.pictures.map(p => p.width * 1fr), gutter: 6pt, align: horizon, ..b.pictures.map(picture),
        ))
      }
      if b.facts != () {
        grid(columns: (1fr,) * 5, gutter: 6pt, ..b.facts.map(f => stack(
          spacing: 3pt, text(size: 7pt, fill: muted, f.label), [#f.value #small(f.note)],
        )))
      }
      for note in b.notes { par(text(size: 7.5pt, render-paragraph(note))) }
      if b.references != () { grid(columns: (1fr,) * 3, gutter: 6pt, ..b.references.map(picture)) }
    })
    if b.anchor == "" { card } else [#card#label("card-" + b.anchor)]
  },
)

#block(below: 8pt, sans(20pt, weight: "bold", doc.title))
#block(below: 0pt, sans(9.5pt, fill: muted, doc.subtitle))
#if doc.font_warning != "" {
  v(12pt)
  (blocks.Notice)((title: "A font is missing", points: ((lead: "", text: doc.font_warning),)))
}

#let render-section(section, keep-with-next) = {
  heading(level: 1, section.title)
  for (index, b) in section.blocks.enumerate() {
    // A section's opening words stay on the page of what they introduce.
    let opening = index == 0 and b.kind == "Paragraph" and section.blocks.len() > 1
    let short = b.kind == "Table" and b.rows.len() <= 6
    let closing = keep-with-next and index >= section.blocks.len() - if short { 3 } else { 1 }
    let body = blocks.at(b.kind)(b)
    if opening { block(sticky: true, render-paragraph(b)) } else if closing { block(sticky: true, above: 13pt, body) } else { body }
  }
}

#for (number, section) in doc.sections.enumerate() {
  let body = render-section(section, doc.sections.at(number + 1, default: (keep_with_previous: false)).keep_with_previous)
  if section.keep_together { block(breakable: false, above: 20pt, body) } else { body }
}
