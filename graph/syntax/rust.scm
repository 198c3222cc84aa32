(use_declaration argument: (_) @value) @import.path
(extern_crate_declaration name: (_) @module alias: (_) @name) @import
(mod_item name: (_) @name @module !body) @import.mod
(mod_item name: (_) @name body: (_) @body) @def.module
(struct_item name: (_) @name body: (field_declaration_list)? @body) @def.struct
(union_item name: (_) @name body: (_) @body) @def.struct
(enum_item name: (_) @name body: (_) @body) @def.enum
(enum_variant name: (_) @name) @def.constant
(trait_item name: (_) @name body: (_) @body) @def.trait
(trait_item bounds: (trait_bounds (_) @base))
(impl_item type: (_) @type body: (_) @body) @def.impl
(impl_item trait: (_) @base)
(type_item name: (_) @name type: (_) @type) @def.type
(const_item name: (_) @name type: (_) @type) @def.constant
(static_item name: (_) @name type: (_) @type) @def.variable
(field_declaration name: (_) @name type: (_) @type) @def.field
(macro_definition name: (_) @name) @def.macro
(function_item name: (_) @name return_type: (_)? @type body: (_) @body) @def.function @func
(function_signature_item name: (_) @name return_type: (_)? @type) @def.function @func
(closure_expression body: (_) @body @value) @func
(attribute_item) @attribute
(constrained_type_parameter left: (type_identifier) @name bounds: (_) @type) @typeparam
(type_parameters (type_identifier) @name @typeparam)
(where_predicate left: (type_identifier) @name bounds: (_) @type) @typeparam

(parameter pattern: (_) @name type: (_) @type) @param
(closure_parameters (identifier) @name @param)
(let_declaration pattern: (identifier) @name type: (_)? @type value: (_)? @value) @var.local
(let_condition pattern: (tuple_struct_pattern type: (_) @_t (identifier) @name @var.inner) value: (_) @value (#any-of? @_t "Some" "Ok"))
(let_declaration pattern: (tuple_struct_pattern type: (_) @_t (identifier) @name @var.inner) value: (_) @value (#any-of? @_t "Some" "Ok"))
(for_expression pattern: (identifier) @name @var.each value: (_) @value)
(tuple_struct_pattern type: (_) (identifier) @name @var.local)
(tuple_pattern (identifier) @name @var.local)
(ref_pattern (identifier) @name @var.local)
(shorthand_field_identifier) @name @var.local
[(block) (match_arm) (for_expression) (if_expression)] @scope
(scoped_identifier (identifier) @skip)

(call_expression function: (scoped_identifier) @_f arguments: (arguments . (_) @of)
  (#any-of? @_f "Box::new" "Rc::new" "Arc::new" "Arc::clone" "Rc::clone")) @same
(call_expression function: (_) @of) @call
(macro_invocation macro: [(identifier) @name (scoped_identifier name: (_) @name)]) @call.macro
(struct_expression name: (_) @type) @cast
(arguments (_) @arg)
(field_expression value: (_) @of field: (_) @name) @member
(generic_function function: (_) @of) @same
(index_expression . (_) @of) @index
(try_expression (_) @of) @await
(await_expression (_) @of) @same
(reference_expression value: (_) @of) @same
(unary_expression (_) @of) @same
(parenthesized_expression (_) @of) @same
(type_cast_expression type: (_) @type) @cast
(self) @self
(string_literal) @literal.str
; The grammar leaves the arguments of a macro as tokens.
(token_tree (identifier) @name . (token_tree . "(") @call.tokens)
[(identifier) (scoped_identifier)] @ref
[(type_identifier) (scoped_type_identifier)] @ref.type
