/* <assert.h>. NVRTC has the macro built in. */
#ifndef __PK_ASSERT
#define __PK_ASSERT

#if defined(NDEBUG)
#undef assert
#define assert(...) ((void)0)
#endif

#endif
