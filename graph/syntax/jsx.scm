(jsx_opening_element name: (_) @of) @call.element
(jsx_self_closing_element name: (_) @of) @call.element
(jsx_closing_element name: (_) @skip)
