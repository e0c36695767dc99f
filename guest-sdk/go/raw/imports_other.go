//go:build !wasip1

package raw

func imported() Host {
	panic("this context belongs to no run: in a test, call the function through package trimtabtest")
}
