// Package acceptance holds only tests. They drive real broker processes as a
// user would, and run the examples of the manual.
package acceptance
