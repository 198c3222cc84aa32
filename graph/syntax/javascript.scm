(class_heritage (_) @base)
(field_definition property: (_) @name value: (_)? @value) @def.field
(function_declaration body: (_) @body) @func
(generator_function_declaration body: (_) @body) @func
(function_expression body: (_) @body) @func
(generator_function body: (_) @body) @func
(method_definition body: (_) @body) @func
(arrow_function body: (_) @body @value) @func
(formal_parameters [(identifier) @name (assignment_pattern left: (_) @name) (object_pattern) (array_pattern)] @param)
(variable_declarator name: (identifier) @name value: (_)? @value) @var
