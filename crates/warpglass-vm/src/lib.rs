//! A virtual GPU that runs PTX and names each fault at its source line.
