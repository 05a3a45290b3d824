/* file_copy.h: the contents of a compiled file, kept once however many kernels came from it. */
#ifndef COMPILE_IMAGE_FILE_COPY_H
#define COMPILE_IMAGE_FILE_COPY_H

#include "compile/image/image.h"

/* Any thread may call this. The value belongs to no context. */
pk_status file_copy_of(image_bytes contents, pk_value *out);

/* The bytes stay valid as long as the value. */
image_bytes file_copy_bytes(pk_value);

#endif
