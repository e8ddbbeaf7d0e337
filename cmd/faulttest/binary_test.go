package faulttest
var binDir string
