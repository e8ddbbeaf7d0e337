package core

// Source returns the Config in force. A Dispatcher embeds one under an unexported
// name, which lets package forecast reach it through ConfigOf, and no program can.
type Source func() *Config

func (s Source) configInForce() *Config { return s() }

// ConfigOf returns the Config in force of whatever embeds a Source.
func ConfigOf(holder interface{ configInForce() *Config }) *Config { return holder.configInForce() }
