(call method: (identifier) @_f arguments: (argument_list . (string) @name) block: (_) (#any-of? @_f "it" "test" "specify" "example" "scenario")) @def.test
(call method: (identifier) @_f arguments: (argument_list . (_) @name) block: (_) (#any-of? @_f "describe" "context" "feature")) @def.suite
(call !receiver method: (identifier) @_f arguments: (argument_list . (string) @module) (#any-of? @_f "require" "require_relative")) @import
(call !receiver method: (identifier) @_f arguments: (argument_list [(constant) (scope_resolution)] @base) (#any-of? @_f "include" "extend" "prepend"))
(call !receiver method: (identifier) @_f arguments: (argument_list (simple_symbol) @name @var.field) (#any-of? @_f "attr_reader" "attr_accessor"))

(class name: (_) @name) @def.class
(module name: (_) @name) @def.module
(superclass (_) @base)
(method name: (_) @name) @def.function @func.whole
(singleton_method name: (_) @name) @def.function @func.whole
(method body: (body_statement (_) @return .))
(singleton_method body: (body_statement (_) @return .))
(return (argument_list . (_) @return))
[(block) (do_block)] @func
(singleton_class) @scope.static

(method_parameters (identifier) @name @param)
(block_parameters (identifier) @name @param)
(lambda_parameters (identifier) @name @var.local)
(optional_parameter name: (_) @name) @param.optional
(keyword_parameter name: (_) @name) @param.optional
(splat_parameter name: (_) @name) @var.local
(hash_splat_parameter name: (_) @name) @var.local
(block_parameter name: (_) @name) @var.local
(destructured_parameter (identifier) @name @var.local)
(left_assignment_list (identifier) @name @var.local)
(exception_variable (identifier) @name @var.local)
(assignment left: (identifier) @name right: (_) @value) @var.local
(operator_assignment left: (identifier) @name right: (_) @value) @var.local
(assignment left: (constant) @name right: (_) @value) @def.constant
(assignment left: (instance_variable) @name right: (_) @value) @var.field
(operator_assignment left: (instance_variable) @name right: (_) @value) @var.field

(call receiver: (_) @of method: (identifier) @_new @skip (#any-of? @_new "new")) @call.new
(call !receiver method: (identifier) @_new @skip (#any-of? @_new "new")) @call.own
(body_statement (identifier) @call.own (#any-of? @call.own "new"))
(call method: (super)) @call.super
(call receiver: (_)? @of method: (_) @name) @call
(super) @call.super
(instance_variable) @name @member.field
(scope_resolution) @ref
(scope_resolution name: (_) @skip)
(element_reference object: (_) @of) @index
(parenthesized_statements (_) @of .) @same
(binary left: (_) @of operator: "||" right: (_) @value) @either
(operator_assignment operator: "||=" right: (_) @of) @same
(self) @self
(nil) @literal.null
[(string) (array) (hash) (integer) (regex)] @literal.builtin
[(identifier) (constant)] @ref
