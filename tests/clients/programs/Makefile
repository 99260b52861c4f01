test: histogram
	@./histogram $(MODE)

histogram: histogram.cu
	@nvcc -O1 -arch=sm_90 -o $@ $<
