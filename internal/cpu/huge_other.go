//go:build !linux || purego

package cpu

func useHugePages[T any]([]T) {}
