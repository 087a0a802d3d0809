/* Stands in for libpthread.so.0 while the agent is linked. See CMakeLists.txt. */
#include "stand_in.h"

STAND_IN(__pthread_key_create)
STAND_IN(pthread_attr_getstacksize)
STAND_IN(pthread_attr_setstacksize)
STAND_IN(pthread_create)
STAND_IN(pthread_detach)
STAND_IN(pthread_getspecific)
STAND_IN(pthread_join)
STAND_IN(pthread_key_create)
STAND_IN(pthread_key_delete)
STAND_IN(pthread_mutex_trylock)
STAND_IN(pthread_once)
STAND_IN(pthread_setspecific)
STAND_IN(pthread_sigmask)
STAND_IN(pthread_timedjoin_np)
STAND_IN(pthread_tryjoin_np)
