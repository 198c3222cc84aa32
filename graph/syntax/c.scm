(variadic_parameter) @param.rest
