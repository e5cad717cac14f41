// Package layers holds the test that checks the direction of imports.
package layers
