// Package strict reads YAML into structs, and describes those structs as a JSON
// Schema. Unlike a YAML library's own decoder it reports every fault with its
// place, keeps each scalar as it was typed (007 and 17:00 are text), and expands
// ${VAR} inside values, after parsing, so that a value cannot change the
// structure. What a variable held appears in no message.
//
// A field is described by its tags:
//
//	yaml:"name"     the key; an embedded struct's keys are read as the outer one's
//	doc:"..."       a sentence for editors
//	enum:"a,b"      the allowed values, in any letter case
//	for:"a,b"       the key applies only when the key "type" beside it is one of these
//	zero:"ok"       a number or duration may be 0; otherwise it must be above that
//	zero:"least"    a duration of 0 is read as the least there is, 1 ns
//	list:"json"     a list in place of text is read as its JSON
//
// A Document is for one goroutine at a time.
package strict
