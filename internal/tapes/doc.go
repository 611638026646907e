// Package tapes has only tests. They play what real servers once answered through the whole of locktop, with no server.
package tapes
