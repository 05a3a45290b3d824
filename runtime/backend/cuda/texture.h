/* texture.h: the slots of backend.h for textures, surfaces and tensor maps. */
#ifndef BACKEND_CUDA_TEXTURE_H
#define BACKEND_CUDA_TEXTURE_H

#include "backend/backend.h"

extern const backend_texture_ops cuda_texture_ops;

#endif
