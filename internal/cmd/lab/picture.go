package main

func drawPicture() error { return nil }
