"""AES-256-OFB from the system's OpenSSL. It loads much faster than a package, and a search starts
a console hundreds of times."""

import ctypes

OPENSSL = ctypes.CDLL("libcrypto.so.3")
OPENSSL.EVP_CIPHER_CTX_new.restype = ctypes.c_void_p
OPENSSL.EVP_aes_256_ofb.restype = ctypes.c_void_p


class Stream:
    """One direction of a secure stream. The same call encrypts and decrypts."""

    def __init__(self, key: bytes, iv: bytes) -> None:
        self.context = ctypes.c_void_p(OPENSSL.EVP_CIPHER_CTX_new())
        cipher = ctypes.c_void_p(OPENSSL.EVP_aes_256_ofb())
        OPENSSL.EVP_EncryptInit_ex(self.context, cipher, None, key, iv)

    def apply(self, data: bytes) -> bytes:
        result = ctypes.create_string_buffer(len(data))
        length = ctypes.c_int()
        OPENSSL.EVP_EncryptUpdate(self.context, result, ctypes.byref(length), data, len(data))
        return result.raw
