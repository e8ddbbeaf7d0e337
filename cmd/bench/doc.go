// Bench measures weir beside Asynq, River and gocron, on servers that it starts.
//
//	make bench                                    every scenario, three rounds
//	make bench ARGS="-quick -json /tmp/out.json"  smaller runs, one round
//	make bench ARGS="-only drain -systems weir -profile /tmp/profiles"
//	make bench ARGS=-breadth                      every feature, at two sizes
//
// A scenario is run by each of its contenders in turn, round after round, in
// an order that rotates. Each run is a trial: a process of its own on an empty
// store. It fails unless every task ran and every end was stored.
//
// Every system gets the same 100-byte payload, and encodes and decodes it with
// encoding/json. Only weir is asked to spread tasks over tenants and priorities,
// and Asynq keeps no history; both choices favour the peers.
package main
