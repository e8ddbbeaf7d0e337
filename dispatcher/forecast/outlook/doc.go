// Package outlook is what a forecast is asked and what it answers, as plain data.
// Package forecast has the same names. They stand apart so that a client of a
// server can use them without linking the state machine that is simulated.
package outlook
