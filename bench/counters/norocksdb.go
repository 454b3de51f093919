//go:build !rocksdb

package main

var rocksDB []subject
