// One figure on a page of its own size.
#set document(date: none)
#set page(width: auto, height: auto, margin: 0pt, fill: none)
#image(bytes(json(bytes(sys.inputs.document)).svg), format: "svg")
