// Package graph owns the symbols of a project and the references between them.
package graph
