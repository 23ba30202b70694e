# llama-cpp-python forces on llama.cpp's "common" library, which it never loads. That library is slow to compile and
# links to the building machine's OpenSSL. A plain variable hides the forced one.
set(LLAMA_BUILD_COMMON OFF)
